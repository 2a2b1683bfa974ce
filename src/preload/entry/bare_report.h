/* The report of last resort, for when no reporter answers: modules and offsets, on standard error.
 */
#pragma once

void bare_report(const char *cause);
