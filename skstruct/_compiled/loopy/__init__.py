"""Sum-product on components with cycles."""
