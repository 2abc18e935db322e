"""Turns requests and messages into triggers.

`auth` checks the caller. `parser` opens the `envelopes` around an event, and a module in `senders` reads it.
"""
