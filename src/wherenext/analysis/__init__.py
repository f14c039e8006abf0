"""The papers' data studies, and the HTML pages that show them."""
