"""The `opfarm` command."""
