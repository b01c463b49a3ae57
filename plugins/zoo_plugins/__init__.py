"""First-party plugins, registered through entry points like anyone else's."""
