import pytest

import wherenext as wn


@pytest.mark.parametrize("timed", [False, True])
def test_someone_abroad_is_offered_places_there_though_nobody_in_the_log_has_travelled(timed):
    cities = wn.simulate_city(users=80, places=400, checkins=6000, cities=2, seed=5)
    model, time = wn.fit(cities), cities.frame["time"].max() if timed else None
    busiest = model.search_places(k=1)[0]
    abroad = [user for user in model.users if abs(model.visits(user, 1)[0].lon - busiest.lon) > 10]
    assert len(abroad) > 10
    for user in abroad:
        assert max(each.km for each in model.recommend(user, (busiest.lat, busiest.lon), time, k=3)) < 100
