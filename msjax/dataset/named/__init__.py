"""The readers of public data sets, each of which knows one layout of files."""
