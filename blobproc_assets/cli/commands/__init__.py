"""The command handlers. `cli.declarations` names each one, and only the selected module is imported."""
