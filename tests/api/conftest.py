import pytest

import discod


@pytest.fixture
def audit_of(tmp_path):
    def audit(frame, **options):
        frame.to_csv(tmp_path / "table.csv", index=False)
        return discod.audit(tmp_path / "table.csv", **options)

    return audit
