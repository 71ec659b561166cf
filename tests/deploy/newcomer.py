"""What a newcomer meets: a bare Debian, a user with sudo, and a fresh clone."""

from pathlib import Path

from tools import Container, debian


def follow_the_readme(suite: str, clone: Path) -> str:
    """How long each command took, and that the tour worked."""
    with Container(debian(suite)) as container:
        container.install("sudo")
        container.copy(clone, "/home/newcomer/weft")
        container.run(
            "useradd newcomer; chown -R newcomer: /home/newcomer; rm -r /var/lib/apt/lists/*\n"
            "echo 'newcomer ALL=NOPASSWD: ALL' >/etc/sudoers.d/newcomer"
        )
        return container.run("exec runuser --login newcomer --command weft/tests/deploy/newcomer.sh")
