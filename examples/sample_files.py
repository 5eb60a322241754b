"""Write the small made-up files that the guides use into the current folder. A file that exists is left alone."""

import csv
from pathlib import Path

import numpy as np

rng = np.random.default_rng(0)


def write(name, content):
    """``content`` is an array, a list of lines, or a dict of columns."""
    if Path(name).exists():
        return
    if isinstance(content, np.ndarray):
        np.save(name, content)
    elif isinstance(content, list):
        Path(name).write_text("\n".join(content) + "\n", encoding="utf-8")
    else:
        with open(name, "w", newline="", encoding="utf-8") as file:
            columns = [values.round(2) if values.dtype.kind == "f" else values for values in content.values()]
            csv.writer(file).writerows([content, *zip(*columns, strict=True)])


def houses(n, growth=1.0):
    area, town, postcode = growth * rng.uniform(30, 150, n), rng.integers(3, size=n), rng.integers(3, size=n)
    return {
        "town": np.array(["Lille", "Lyon", "Paris"])[town],
        "postcode": np.array([59000, 69000, 75000])[town] + postcode,
        "area": area,
        "sold": np.datetime64("2024-01-01") + rng.integers(300, size=n).astype("timedelta64[D]"),
        "price": (area * (3000 + 2000 * town) * rng.lognormal(0, 0.08, n)).astype(int),
    }


write("houses.csv", houses(200))
write("sold.csv", houses(100))
write("new.csv", {name: values for name, values in houses(20).items() if name != "price"})
write("reference.csv", houses(200))
write("today.csv", houses(200, growth=1.25))

angle, (row, column) = rng.uniform(0, 90, 60), np.mgrid[-4:4, -4:4]
across = row * np.cos(np.radians(angle))[:, None, None] + column * np.sin(np.radians(angle))[:, None, None]
write("photos.npy", (255 * np.exp(-(across**2))).astype(np.uint8))
write("angles.npy", angle)
write("photos.csv", {"angle": angle, "camera": rng.choice(list("ABCDEFGHIJ"), 60)})

season, wind, *noise = rng.integers(4, size=200), *rng.normal(size=(3, 200))
temperature = np.array([5, 12, 20, 11])[season] - wind + 3 * noise[0]
weather = {"season": np.array(["winter", "spring", "summer", "autumn"])[season], "wind": 10 + 2 * wind}
write("weather.csv", weather | {"temperature": temperature, "ozone": 20 + temperature**2 / 10 + 4 * noise[1]})

age, sex, noise = rng.uniform(20, 80, 150), rng.choice(["F", "M"], 150), rng.normal(size=(2, 150))
dose = 10 + age / 5 + 4 * (sex == "M") + 2 * noise[0]
write("patients.csv", {"age": age, "sex": sex, "dose": dose, "outcome": np.tanh((dose - 22) / 5) + 0.3 * noise[1]})

digits = rng.integers(10, size=(200, 4))
english = np.array(["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"])
write("corpus.en", [" ".join(words) for words in english[digits]])
# The first ten lines are no translations of theirs.
digits[:10] = np.roll(digits[:10], 1, axis=0)
write("corpus.zh", ["".join(words) for words in np.array(list("零一二三四五六七八九"))[digits]])
