/* Checks the indexes by which the parts of a stored report name each other. */
#pragma once

#include "tool/model/model.h"

/* NULL if every index points at something; else which does not, in the report's memory. */
const char *json_check_indexes(struct report *report);
