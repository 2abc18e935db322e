"""Which containers started, and how long they waited for their images. `report` and `auto` both ask this."""
