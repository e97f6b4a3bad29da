"""The assessment by its definitions, one raise at a time."""

from collections import Counter, defaultdict

DAY = 86_400


def by_alarm(rows):
    found = defaultdict(list)
    for row in sorted(rows, key=lambda x: x["time"]):
        found[row["alarm"], row["device"]].append(row)
    return found


def tallies(rows):
    found = defaultdict(Counter)
    for (alarm, _), own in by_alarm(rows).items():
        times = [x["time"] for x in own]
        crowded = [[y for y in times if x <= y <= x + 60] for x in times]
        found[alarm].update(
            count=len(own),
            chattering=len({x for near in crowded if len(near) >= 3 for x in near}),
            fleeting=sum(x["end"] - x["time"] <= 15 for x in own),
            stale=sum(x["end"] - x["time"] > DAY for x in own),
        )
    return {alarm: dict(x) for alarm, x in found.items()}


def floods(rows):
    """Each as its start, end, raises and first-out."""
    counts, found, start = Counter(x["time"] // 600 for x in rows), [], None
    for period in range(min(counts), max(counts) + 2):
        if start is None and counts[period] > 10:
            start = period
        elif start is not None and counts[period] < 5:
            own = sorted(
                (x["time"], x["alarm"]) for x in rows if start <= x["time"] // 600 < period
            )
            found.append(
                (600 * start, 600 * period, len(own), {x for t, x in own if t == own[0][0]})
            )
            start = None
    return found


def flood_time(rows):
    return sum(end - start for start, end, *_ in floods(rows))


def figures(rows, span):
    """``span`` is the number of periods."""
    each, stale = tallies(rows).values(), [x for x in rows if x["end"] - x["time"] > DAY]
    spells = ((x, range(x["time"] // DAY + 1, x["end"] // DAY + 1)) for x in stale)
    days = Counter(y for *_, y in {(x["alarm"], x["device"], y) for x, own in spells for y in own})
    priorities = Counter(f"priority {x['priority']}" for x in rows)
    return {
        **{
            name: sum(x[name] for x in each)
            for name in ("count", "chattering", "fleeting", "stale")
        },
        "mean_rate": len(rows) / span,
        "peak": max(Counter(x["time"] // 600 for x in rows).values()),
        "busy_share": sum(x > 10 for x in Counter(x["time"] // 600 for x in rows).values()) / span,
        "floods": len(floods(rows)),
        "flood_share": flood_time(rows) / 600 / span,
        "bad_actor_share": sum(sorted(x["count"] for x in each)[-10:]) / len(rows),
        "stale_peak": max(days.values(), default=0),
        **priorities,
    }


def filtered(rows, change):
    """The rows that an operator would hear after a change."""
    found, delay, alarms = [], round(change["delay"]), by_alarm(rows)
    for (alarm, device), own in alarms.items():
        if alarm != change["alarm"]:
            found += own
        elif change["change"] == "on-delay":
            found += [x | {"time": x["time"] + delay} for x in own if x["end"] - x["time"] > delay]
        elif change["change"] == "off-delay":
            heard = []
            for x in own:
                if heard and x["time"] <= heard[-1]["end"]:
                    heard[-1]["end"] = max(heard[-1]["end"], x["end"] + delay)
                else:
                    heard.append(x | {"end": x["end"] + delay})
            found += heard
        else:
            causes = alarms.get((change["cause"], device), [])
            spans = [(x["time"], max(x["end"], x["time"] + delay)) for x in causes]
            found += [x for x in own if not any(a <= x["time"] <= b for a, b in spans)]
    return found
