/* Has the reporter find what keeps the blocks of C and C++: see shared/native_search.h. */
#pragma once

/* For the library's constructor. From then on there is a search when a pile appears or doubles, and
 * when memory runs out. */
void native_holders_prepare(void);

/* For the start of exit: a global container is empty once its destructor has run, though nothing
 * released its handles. Only the first call counts. */
void native_holders_before_destructors(void *unused);

/* For the end of exit. Stores which variables held the handles that are still live. */
void native_holders_at_exit(void);
