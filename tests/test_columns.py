import numpy as np
import pytest

from chasefil._util.columns import Heading, make_table


def test_a_missing_value_is_nan_or_its_stated_default_and_is_never_made_up():
    table = make_table([{}], {"area": Heading(""), "kind": Heading("", kind=str, missing="unknown")})
    assert np.isnan(table["area"][0])
    assert table["kind"][0] == "unknown"
    with pytest.raises(KeyError, match="track"):
        make_table([{}], {"track": Heading("", kind=int)})
