"""Public data whose deviations are known."""

import polars as pl


def tennessee_eastman(shared, fault=None):
    """The normal run, and then one whose fault starts at 08:00 on 1 March 2024."""
    folder = shared / "known/tennessee-eastman"
    normal = pl.read_csv(folder / "normal.csv.gz", try_parse_dates=True)
    normal = normal.with_columns(pl.col("time") - pl.duration(days=2))
    if not fault:
        return normal
    return pl.concat([normal, pl.read_csv(folder / f"fault-{fault}.csv.gz", try_parse_dates=True)])


def wind_farm(shared, turbine=None, since=None):
    """La Haute Borne in 2014. One turbine may be made to lose 8% of its power from some time on."""
    frame = pl.read_csv(shared / "known/wind-farm/haute-borne-2014.csv.gz", try_parse_dates=True)
    if not turbine:
        return frame
    is_hit = (pl.col("Wind_turbine_name") == turbine) & (pl.col("Date_time") >= since)
    return frame.with_columns(pl.col("P_avg") * pl.when(is_hit).then(0.92).otherwise(1))
