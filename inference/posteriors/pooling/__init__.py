"""The posteriors of groups that come from one population."""
