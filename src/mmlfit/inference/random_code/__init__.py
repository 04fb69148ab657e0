"""Wallace's random code: real messages, whose lengths MMLD and MML08 predict.

`codec` ties the parts together, `search` is the sender's and `summary` reports: all may change.
Every other module defines the formats, down to the order of its floating-point operations.
A change there breaks stored messages, so it needs a new version beside the old code.
"""

from mmlfit.inference.random_code.codec import decode, encode, inspect_message

__all__ = ["decode", "encode", "inspect_message"]
