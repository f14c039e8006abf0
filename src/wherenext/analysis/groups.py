"""Foursquare's fine categories under the eight that Ying et al. use.

The table is model-labelled: a language model wrote it from the names, and it is not Foursquare's own tree.
"""

import re

_MEMBERS = {
    "Arts & Entertainment": """
        Aquarium, Arcade, Art Gallery, Bowling Alley, Casino, Comedy Club, Concert Hall,
        General Entertainment, Historic Site, Movie Theater, Museum, Music Venue, Performing Arts Venue, Planetarium,
        Pool Hall, Public Art, Racetrack, Stadium, Theater, Theme Park, Zoo""",
    "College & University": """
        College Academic Building, College Stadium, College Theater, Community College, Fraternity House,
        General College & University, Law School, Medical School, Sorority House, Student Center, Trade School,
        University""",
    "Food": """
        Bagel Shop, Bakery, Breakfast Spot, Burrito Place, Cafe, Café, Coffee Shop, Cupcake Shop, Deli / Bodega,
        Dessert Shop, Diner, Distillery, Donut Shop, Fish & Chips Shop, Food Truck, Gastropub, Ice Cream Shop,
        Juice Bar, Pizza Place, Ramen / Noodle House, Salad Place, Sandwich Place, Snack Place, Soup Place,
        Steakhouse, Taco Place, Tea Room, Winery""",
    "Nightlife Spot": """
        Bar, Beer Garden, Brewery, Cocktail Bar, Dive Bar, Karaoke Bar, Lounge, Nightclub, Other Nightlife, Pub,
        Sports Bar, Wine Bar""",
    "Outdoors & Recreation": """
        Athletic & Sport, Beach, Bridge, Campground, Castle, Cemetery, City, Garden, Gym, Gym / Fitness Center,
        Harbor / Marina, Neighborhood, Other Great Outdoors, Park, Playground, Plaza, Pool, River, Scenic Lookout,
        Sculpture Garden, Ski Area, Trail, Yoga Studio""",
    "Professional & Other Places": """
        Animal Shelter, Building, Church, Convention Center, Coworking Space, Elementary School, Embassy / Consulate,
        Event Space, Factory, Fair, Funeral Home, Government Building, High School, Hospital, Library,
        Medical Center, Middle School, Military Base, Mosque, Nursery School, Office, Parking, Post Office, School,
        Shrine, Spiritual Center, Synagogue, Temple""",
    "Shop & Service": """
        Bank, Bookstore, Car Dealership, Car Wash, Design Studio, Drugstore / Pharmacy, Garden Center,
        Gas Station / Garage, Internet Cafe, Mall, Newsstand, Photography Lab, Recycling Facility,
        Salon / Barbershop, Spa / Massage, Storage Facility, Supermarket, Tattoo Parlor""",
    "Travel & Transport": """
        Airport, Bike Rental / Bike Share, Bus Station, Bus Stop, Ferry, General Travel, Hotel, Light Rail,
        Moving Target, Rental Car Location, Rest Area, Road, Subway, Taxi, Train Station, Travel Lounge""",
}
# For names that the table lacks, such as "Thai Restaurant".
_LAST_WORDS = {
    "Arts & Entertainment": ("museum",),
    "Food": ("restaurant", "joint"),
    "Shop & Service": ("shop", "store", "market", "salon", "service"),
}

GROUPS = tuple(_MEMBERS)


def _words(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", name.casefold()))


_BY_NAME = {_words(name): group for group, names in _MEMBERS.items() for name in [group, *names.split(",")]}
_BY_LAST_WORD = {_words(word): group for group, words in _LAST_WORDS.items() for word in words}


def group_of(category: str) -> str | None:
    """None for an unknown name, and for dwellings, which are in none of the eight."""
    words = _words(category)
    return _BY_NAME.get(words) or _BY_LAST_WORD.get(words[-1:])
