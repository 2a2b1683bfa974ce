/* Puts a judged report's conclusions into words, and stores those in it. Every output shows the
 * same sentences, and a stored report keeps them. */
#pragma once

#include "tool/check/gate.h"
#include "tool/model/model.h"

/* For a report from a ledger, once its suppressions are applied. */
void explain(struct report *report);

/* The parts of that which a stored report may need again: `blind_spots` and `remarks`, and after
 * those the diagnosis. */
void explain_notices(struct report *report);
void explain_diagnosis(struct report *report);

/* Its other parts. */
void explain_pile(struct report *report, struct site *site);
void explain_gauge(struct report *report, struct trend *trend);
void explain_findings(struct report *report);

/* Why a check failed, as raw bytes without a final stop; "" if it passed. */
const char *explain_gate(struct report *report, struct gate_result result);
