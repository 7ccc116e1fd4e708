"""The whole product in one story: a simulated office, a beacon, its incident, an answer, and what that taught."""
