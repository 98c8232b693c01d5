"""The main journeys, in Firefox."""

import shutil

import pandas as pd
import pytest
from selenium import webdriver
from selenium.common.exceptions import WebDriverException
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

import discod

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def firefox():
    if not (program := shutil.which("geckodriver")):
        pytest.skip("needs Firefox and the program geckodriver")
    options = webdriver.FirefoxOptions()
    options.add_argument("-headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(program)) as browser:
        browser.implicitly_wait(60)
        yield browser


def element(browser, selector):
    return browser.find_element(By.CSS_SELECTOR, selector)


def press(browser, text):
    browser.find_element(By.XPATH, f"//*[self::a or self::button][contains(., '{text}')]").click()


def wait_for(browser, selector, text):
    wait = WebDriverWait(browser, 60, ignored_exceptions=[WebDriverException])
    wait.until(lambda _: text in element(browser, selector).text, f"{selector} never says {text!r}")


def test_uploads_are_compared_explored_and_studied(firefox, serving, folder_of, tmp_path):
    with serving(tmp_path) as server:
        firefox.get(server.url)
        for side, shape in zip("AB", ("star", "triangle"), strict=True):
            files = sorted(folder_of(shape, "red", shape).iterdir())
            element(firefox, f"#set-{side} input[multiple]").send_keys("\n".join(map(str, files)))
            wait_for(firefox, f"#set-{side} .count", "5 images")
        element(firefox, "#compare").click()
        wait_for(firefox, "#summary", "In 5 of 5 photos of A and none of B")
        press(firefox, "triangle")
        wait_for(firefox, "#images h2", "B: the 5 of 5 that show it")
        firefox.refresh()
        element(firefox, "#images .tile").click()
        assert element(firefox, "dialog[open]").is_displayed()
        firefox.switch_to.active_element.send_keys(Keys.ESCAPE)
        firefox.refresh()
        press(firefox, "Offer these sets in the study")
        wait_for(firefox, "#link", "/study")
        firefox.get(f"{server.url}/study")
        for field in firefox.find_elements(By.CSS_SELECTOR, "#turn input"):
            field.send_keys("red")
        field.send_keys(Keys.ENTER)
        wait_for(firefox, "form", "Save my answers")


def test_an_inspection_is_reviewed_and_its_report_read(firefox, serving, folder_of, tmp_path):
    star, folder = folder_of("data/train/star", "red", "star", 1) / "0.png", tmp_path / "inspection"
    shutil.copy(star, folder_of("data/test/star", "blue", "square", 1) / "again.png")
    discod.inspect(tmp_path / "data", sample=0).save(folder)
    with serving(tmp_path, folder) as server:
        firefox.get(server.url)
        press(firefox, "Keep")
        wait_for(firefox, "#warning", "1 leak stays")
    assert pd.read_csv(folder / "review.csv").decision.tolist() == ["keep"]

    firefox.get((folder / "report.html").as_uri())
    before = (picture := element(firefox, ".shot img")).size["width"]
    element(firefox, ".shot").click()
    assert picture.size["width"] > 2 * before
