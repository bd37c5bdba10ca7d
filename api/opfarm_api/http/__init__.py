"""What all routes share: access, limits, errors and paging."""
