"""How often the gate blocks unchanged code, and how often it lets a bug through."""
