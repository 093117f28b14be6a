"""Undoing a branch's writes restores the state before it."""

from random import Random

from mllint.domain.heap import Heap
from mllint.domain.values import Namespace, SequenceValue


def test_rollback_restores_the_first_value_and_returns_the_last() -> None:
    heap, scope = Heap(), Namespace()
    heap.bind_name(scope, "old", 1)
    heap.push_checkpoint()
    for name, value in [("old", 2), ("old", 3), ("new", 4)]:
        heap.bind_name(scope, name, value)
    assert {key: value for _, _, key, value in heap.rollback_checkpoint().values()} == {"old": 3, "new": 4}
    assert scope.names == {"old": 1}


def test_rollback_restores_a_class_default() -> None:
    heap, items = Heap(), SequenceValue(())
    heap.push_checkpoint()
    heap.set_field(items, "name", "scores")
    assert items.name == "scores"
    heap.rollback_checkpoint()
    assert items.name == SequenceValue.name


def test_object_created_after_checkpoint_keeps_its_state() -> None:
    heap = Heap()
    heap.push_checkpoint()
    items = SequenceValue(())
    heap.set_field(items, "items", (1,))
    assert heap.rollback_checkpoint() == {}
    assert items.items == (1,)


def test_nested_branches_match_snapshots() -> None:
    random, heap, scopes = Random(0), Heap(), [Namespace()]
    snapshots: list[list[dict[str, object]]] = []
    rollback_count = 0
    for value in range(3000):
        action = random.random()
        if action < 0.15:
            snapshots.append([dict(scope.names) for scope in scopes])
            heap.push_checkpoint()
        elif action < 0.3 and snapshots:
            before = snapshots.pop()
            del scopes[len(before) :]
            written = {
                (scope, name): now
                for scope, old in zip(scopes, before, strict=True)
                for name, now in scope.names.items()
                if old.get(name) != now
            }
            assert {
                (owner, key): now for owner, _, key, now in heap.rollback_checkpoint().values()
            } == written
            assert [scope.names for scope in scopes] == before
            rollback_count += len(written)
        elif action < 0.35:
            scopes.append(Namespace())
        else:
            heap.bind_name(random.choice(scopes), random.choice("abcd"), value)
    assert rollback_count > 500
