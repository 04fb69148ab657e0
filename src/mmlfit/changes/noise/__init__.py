"""The noise types: what all segments share."""
