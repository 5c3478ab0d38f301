"""The package's modules form no cycle."""

import graphlib

import pytest

grimp = pytest.importorskip("grimp")


def imports_of(**options):
    graph = grimp.build_graph("brood_spark", cache_dir=None, **options)
    return {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}


def test_no_two_modules_import_each_other_even_for_types():
    imports = imports_of()
    assert not [(module, other) for module, others in imports.items() for other in others if module in imports[other]]


def test_the_imports_that_run_form_no_cycle():
    order = list(graphlib.TopologicalSorter(imports_of(exclude_type_checking_imports=True)).static_order())
    assert order.index("brood_spark.errors") < order.index("brood_spark.cli")
