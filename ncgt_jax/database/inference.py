def infer_structure(tables, specs, config, notes):
    return dict(specs)
