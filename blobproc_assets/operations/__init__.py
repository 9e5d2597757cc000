"""What a command and the Dagster job of the same name share.

An operation is a function of an installation, an options model and a `Progress`. It returns a `Report`,
which the command prints and the job logs, and which decides the exit code and the run's status.
"""
