import ast
from pathlib import Path

import chasefil

#: Data flows down this list, so each part imports only those before it.
ORDER = (
    "exceptions _util geometry spectra cube readers preprocessing filaments visualization segmentation training "
    "prominences cloud dynamics tracking simulation data results statistics pipeline cli __main__"
)


def test_imports_point_up_the_list():
    package, parts, checked = Path(chasefil.__file__).parent, ORDER.split(), 0
    for path in set(package.rglob("*.py")) - {package / "__init__.py"}:
        own = parts.index(path.relative_to(package).parts[0].removesuffix(".py"))
        for node in ast.parse(path.read_text("utf-8")).body:
            if isinstance(node, ast.ImportFrom) and node.module.startswith("chasefil."):
                assert parts.index(node.module.split(".")[1]) <= own, f"{path} imports {node.module}"
                checked += 1
    assert checked > 100
