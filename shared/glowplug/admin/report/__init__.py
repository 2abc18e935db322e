"""`glowplug report`: how long pods waited for images. It only reads, and needs no installation."""
