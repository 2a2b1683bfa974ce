/* The reporter: the process that the recorder starts, as src/shared/ledger.h describes. */
#pragma once

/* `argv` is {"watch", GENERATION, PATH}. Ends the process when the program's last report is
 * written, or when another reporter has taken over. Returns an exit status if it cannot start. */
int watch_main(int argc, char **argv);
