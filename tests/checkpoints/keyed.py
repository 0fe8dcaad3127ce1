"""Users whose records the first release put in another order than compaction does."""

from checkpoints.source import FIRST_TIMESTAMP
from harness.users import COMPACTED, Users


def send_history(users: Users) -> None:
    """Of twelve users, 1 ends with the plan "new", and 2 is deleted from another partition."""
    users.topics.create(users.topic, 2, COMPACTED | {"delete.retention.ms": "0"})
    for user in range(2, 13):
        users.put(user, "free", partition=user % 2, timestamp=FIRST_TIMESTAMP)
    users.put(1, "old", timestamp=FIRST_TIMESTAMP + 2000)
    users.put(1, "new", timestamp=FIRST_TIMESTAMP)
    users.delete(2, partition=1, timestamp=FIRST_TIMESTAMP + 1)
