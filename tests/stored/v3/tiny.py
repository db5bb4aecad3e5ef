def get_config():
    return {'data': {'nodes': 'nodes.csv', 'edges': 'edges.csv'}, 'context': {'k': 4, 'm': 2}, 'model': {'hidden_size': 6, 'mlp_size': 7, 'layers': 1, 'dropout': 0.1}, 'train': {'epochs': 30, 'num_seeds': 2, 'learning_rate': 0.03}}
