"""The factor graph: records, columnar storage, transactions, edits, snapshots and transforms."""
