/* What the page's script reads: the JSON report, made smaller. Each distinct frame is listed once,
 * a site has only the fields that the page shows, and a minor site has a coarser history. Under
 * "words" is what the text report would say of the accounts, so that the two never differ. */
#pragma once

#include "tool/model/model.h"

#include <stdio.h>

void html_write_data(FILE *out, const struct report *report);
