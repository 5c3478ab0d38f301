"""Columns made from each entity's past in an event log, for tables (`adding`) and for single rows (`stream`)."""
