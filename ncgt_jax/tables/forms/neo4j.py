"""APOC's export of a whole database, which has the nodes and then the edges in one table."""

from ncgt_jax.tables.table import Table, are_blank

_OF_EDGES = "_start", "_end", "_type"


def own_part(table: Table, role: str) -> Table:
    if not table.columns.keys() >= {"_id", "_labels", *_OF_EDGES}:
        return table
    is_node = are_blank(table.text("_start")).to_numpy()
    part = table.where(~is_node if role == "edge" else is_node)
    kept = [name for name in part.columns if not part.is_blank(name)]
    return part.changed(columns={name: part.columns[name] for name in kept or part.columns})
