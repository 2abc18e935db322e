"""One module for each product that sends events.

To support another product, add one module here that defines `SENDER`. It is found without being listed
anywhere. docs/senders.md has a complete example.
"""
