"""How much of four real models `opfarm trace` expresses, at what cost, and with what verdicts."""
