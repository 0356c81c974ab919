"""A task that kills its worker once. It has a module of its own so that a worker process can import it."""

import os


def square_or_die(marker, task):
    """The first process to meet task 5 ends abruptly."""
    if task == 5 and not marker.exists():
        marker.touch()
        os._exit(1)
    return task * task
