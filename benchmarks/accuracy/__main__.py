"""python -m benchmarks.accuracy PART..."""

from benchmarks.parts import names, parser_for, run_parts

PARTS = "nodes", "budget", "databases", "links", "suggestions", "timed_links"

if __name__ == "__main__":
    parser = parser_for(__package__, PARTS)
    nodes = parser.add_argument_group("for nodes")
    nodes.add_argument("--models", type=names, help="only these models, with commas between")
    nodes.add_argument("--results", help="the folder of records, instead of docs/results")
    nodes.add_argument("--renew", action="store_true", help="also redo what other code recorded")
    nodes.add_argument("--dry_run", action="store_true", help="only list what is missing")
    run_parts(__package__, parser.parse_args())
