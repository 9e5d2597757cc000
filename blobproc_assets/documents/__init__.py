"""Operations that span the spool, the store and the catalog."""
