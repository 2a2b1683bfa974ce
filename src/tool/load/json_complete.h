/* What the reader does to a report once its fields are in place. For json_reader.c alone. */
#pragma once

#include "tool/model/model.h"

/* NULL if every index points at something; else which does not, in the report's memory. */
const char *json_check_indexes(struct report *report);

/* For a report that has only the contract's fields: each of these derives some that it lacks. */
void json_derive_site(struct site *site);
void json_derive_summary(struct report *report);
