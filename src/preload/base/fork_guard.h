/* Keeps fork out of work that a child must not inherit half done: holding the loader's list lock,
 * which glibc does not reset, and the descriptor that carries the ledger's flock.
 *
 * It is no mutex. A program may call us while it holds the loader's lock, so those who are inside
 * must never wait for each other, nor for a fork that is itself still waiting. */
#pragma once

void fork_guard_enter(void);
void fork_guard_leave(void);

/* For pthread_atfork. */
void fork_guard_before_fork(void);
void fork_guard_after_fork_in_parent(void);
void fork_guard_after_fork_in_child(void);
