"""Operations between nodes: identity, pairing, trust, and serving and pulling feeds."""
