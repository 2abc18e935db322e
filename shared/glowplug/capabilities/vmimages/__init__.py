"""`vmImages`: builds and deletes the cloud VM image that peer pods boot from."""
