"""The `rigctl` command. A module here shows the replies of the `rigctl.api` module of its name."""
