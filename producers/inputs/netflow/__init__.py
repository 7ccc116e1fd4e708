"""NetFlow, IPFIX and sFlow, as the collectors nfdump and GoFlow2 write them."""
