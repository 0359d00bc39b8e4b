"""How often the verdict is wrong: false alarms on right draws, and misses of planted faults."""
