"""The worker: takes jobs from the queue and runs each fit in a child process."""
