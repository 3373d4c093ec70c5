"""Graphics that unrelated photographs can have in common. Each function draws on a copy of a 600 x 400 uint8 image."""

import cv2
import numpy as np

TEXT = "Municipal Archive, box 27, plate 1904/583. Gift of the Example family. All rights reserved."
WHITE, BLACK = (250, 250, 245), (15, 15, 15)


def draw_text(image, text, origin, scale, color, thickness=1):
    cv2.putText(image, text, origin, cv2.FONT_HERSHEY_SIMPLEX, scale, color, thickness, cv2.LINE_AA)


def add_caption(image):
    result = image.copy()
    result[325:] = WHITE
    for line_index in range(3):
        draw_text(result, TEXT[10 * line_index :], (8, 346 + 23 * line_index), 0.6, BLACK)
    return result


def add_border(image):
    result = cv2.copyMakeBorder(image[32:-32, 32:-32], 32, 32, 32, 32, cv2.BORDER_CONSTANT, value=BLACK)
    for y in (22, 390):
        draw_text(result, TEXT, (5, y), 0.6, WHITE, 2)
    for index, y in enumerate(range(55, 365, 24)):
        for x in (8, 576):
            draw_text(result, chr(ord("A") + index), (x, y), 0.7, WHITE, 2)
    return result


def add_logo(image):
    result = cv2.circle(image.copy(), (490, 100), 85, WHITE, cv2.FILLED, cv2.LINE_AA)
    for line_index, word in enumerate(("STUDIO", "No. 58", "& Sons")):
        draw_text(result, word, (438, 75 + 35 * line_index), 1, (170, 20, 40), 2)
    return result


def add_date_stamp(image):
    result = image.copy()
    draw_text(result, "2019/07/23 14:52:08", (170, 375), 1.2, (255, 140, 0), 3)
    return result


def add_watermark(image):
    marked = image.copy()
    for line_index in range(7):
        draw_text(marked, "Example Stock  " * 4, (-37 * line_index, 35 + 58 * line_index), 1, WHITE, 2)
    return cv2.addWeighted(image, 0.4, marked, 0.6, 0)


OVERLAYS = [add_caption, add_border, add_logo, add_date_stamp, add_watermark]


def resize_photo(photo):
    return np.ascontiguousarray(cv2.resize(photo, (600, 400), interpolation=cv2.INTER_AREA))
