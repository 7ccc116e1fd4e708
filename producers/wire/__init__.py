"""How sessions travel in Kafka: packs, single messages and their keys."""
