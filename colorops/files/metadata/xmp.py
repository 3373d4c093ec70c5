"""XMP as XML. Exiv2's parser rejects a whole packet for one syntax error or duplicate, which scanners often write."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import exiv2
from lxml import etree

from colorops.files.image import Metadata

COLOROPS_NAMESPACE = "urn:colorops:xmp:1/"
_RDF_NAMESPACE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_RDF, _XML = f"{{{_RDF_NAMESPACE}}}", "{http://www.w3.org/XML/1998/namespace}"
_TOOLKIT, _ABOUT = "{adobe:ns:meta/}xmptk", _RDF + "about"
"""Attributes of the packet itself, which `Properties` holds as elements."""
# A copy, because Exiv2 adds to its registry whatever the files that it parses declare.
_NAMESPACES: dict[str, str] = dict(exiv2.XmpProperties.registeredNamespaces()) | {
    "colorops": COLOROPS_NAMESPACE,
    "rdf": _RDF_NAMESPACE,
    "x": "adobe:ns:meta/",
    "Iptc4xmpCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
}
_ARRAY_TYPES = {
    "Xmp.dc.subject": "Bag",
    "Xmp.dc.publisher": "Bag",
    "Xmp.lr.hierarchicalSubject": "Bag",
    "Xmp.photoshop.SupplementalCategories": "Bag",
    "Xmp.dc.creator": "Seq",
} | {f"Xmp.{name}": "Alt" for name in ("dc.description", "dc.title", "dc.rights", "exif.UserComment")}
_PLAIN_URI = re.compile(r"(https?://[\w.-]+/|[a-z]+:\w)[\w./:-]*#?", re.ASCII)
_CONTROL_CHARACTERS = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_UNESCAPED_MARKUP = re.compile(
    r"<!\[CDATA\[[^\]]*+(?:\](?!\]>)[^\]]*+)*+(?:\]\]>)?|&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);)"
    r"|<(?![!?]|/?[\w.-]+:[^\W\d])"
)
# Invalid UTF-8 in old captions is Windows-1252. `surrogateescape` maps byte N to U+DC00 + N.
_LEGACY_CHARACTERS = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(128, 256)}

type Properties = dict[str, etree._Element]
"""Top-level property elements, by "{namespace}name"."""


def decode_text(data: bytes) -> str:
    """Decode metadata text, which is UTF-8 or, in older files, Windows-1252."""
    return data.decode("utf-8", "surrogateescape").translate(_LEGACY_CHARACTERS)


def get_namespace(prefix: str) -> str:
    """Return the namespace that `prefix` conventionally denotes."""
    return _NAMESPACES.get(prefix, f"urn:undeclared:{prefix}/")


def get_qualified_name(key: str) -> str:
    """Convert a key such as "Xmp.dc.title" to "{namespace}title"."""
    _, prefix, name = key.split(".", 2)
    return f"{{{get_namespace(prefix)}}}{name}"


def parse_packets(packets: Iterable[bytes]) -> tuple[Properties, list[str]]:
    """Merge the properties of possibly malformed packets. Return them, and notes on what could not be recovered."""
    properties: Properties = {}
    notes: list[str] = []
    for packet in packets:
        root = _parse_xml(packet)
        descriptions = [] if root is None else [child for rdf in root.iter(_RDF + "RDF") for child in rdf]
        if packet.strip(b"\0 \r\n") and (root is None or root.find(f".//{_RDF}RDF") is None):
            notes.append("it has an XMP packet that cannot be parsed, and is not in the result")
        for holder in [] if root is None else [*root.iter("{adobe:ns:meta/}xmpmeta"), *descriptions]:
            for name in (_TOOLKIT, _ABOUT):
                if holder.get(name):
                    properties.setdefault(name, etree.Element(name)).text = holder.get(name)
        for element in (element for description in descriptions for element in _list_properties(description, notes)):
            previous = properties.setdefault(element.tag, element)
            if previous is not element and (lost := _merge_duplicate(properties, previous, element)):
                name = element.tag.rpartition("}")[2]
                notes.append(f"its XMP has several values of {name}; {lost[:80]!r} is not in the result")
    return properties, notes


def _parse_xml(packet: bytes) -> etree._Element | None:
    # Dropping NUL bytes would not do for UTF-16, which XMP allows outside JPEG.
    if packet[:2] in (b"\xff\xfe", b"<\0", b"\xfe\xff", b"\0<") and packet[2:12].count(0) > 1:
        packet = packet.decode("utf-16-le" if packet[0] in b"\xff<" else "utf-16-be", "replace").encode()
    text = _CONTROL_CHARACTERS.sub("", decode_text(packet))
    start = re.search(r"<(\w+:)?(x[am]pmeta|RDF)\b", text)
    if not start:
        return None
    escapes = {"&": "&amp;", "<": "&lt;"}
    text = text[start.start() :]
    has_default_namespace = re.search(r"\sxmlns\s*=", text)  # only then can a name without a prefix be a tag
    text = _UNESCAPED_MARKUP.sub(
        lambda m: m[0] if m[0] == "<" and has_default_namespace else escapes.get(m[0], m[0]), text
    )
    prefixes = set(re.findall(r"[<\s]([A-Za-z_][\w.-]{0,40}):[A-Za-z_]", text)) - {"xml", "xmlns"}
    declarations = " ".join(f'xmlns:{prefix}="{get_namespace(prefix)}"' for prefix in sorted(prefixes))
    parser = etree.XMLParser(
        recover=True, resolve_entities=False, remove_comments=True, remove_pis=True, huge_tree=True
    )
    return etree.fromstring(f"<root {declarations}>{text}</root>".encode(), parser)


def _list_properties(description: etree._Element, notes: list[str]) -> Iterator[etree._Element]:
    """Yield the properties of an rdf:Description as elements, including those written as attributes."""
    elements = [child for child in description if isinstance(child.tag, str) and child.tag.startswith("{")]
    for name, value in description.attrib.items():
        if name.startswith("{") and not name.startswith((_RDF, _XML)):
            try:
                element = etree.SubElement(description, name)
            except ValueError:
                notes.append(f"its XMP property {name[:80]!r} has an invalid namespace, and is not in the result")
                continue
            element.text = value
            yield element
    for element in elements:
        if element.tag == _RDF + "Description":  # nested by a missing end tag
            yield from _list_properties(element, notes)
        else:
            yield element


def _merge_duplicate(properties: Properties, previous: etree._Element, element: etree._Element) -> str:
    """Unite two arrays, or keep the later of two values. Return the text that is lost, if any."""
    array, items = previous.find(f"{_RDF}*"), element.findall(f"{_RDF}*/{_RDF}li")
    if array is not None and items and array.tag in (_RDF + "Bag", _RDF + "Seq"):
        known = {_get_text(item) for item in array}
        array.extend([item for item in items if _get_text(item) not in known])
        return ""
    if not _get_text(element):
        return ""
    properties[element.tag] = element
    return "" if _get_text(previous) == _get_text(element) else _get_text(previous)


def _get_text(element: etree._Element) -> str:
    return " ".join(str(part).strip() for part in element.xpath(".//text() | .//@*[name() != 'xml:lang']")).strip()


def serialize_packet(properties: Properties) -> bytes:
    """Return a packet with one rdf:Description, or no bytes if there are no properties."""
    if not properties:
        return b""
    root = etree.Element("{adobe:ns:meta/}xmpmeta", nsmap={"x": "adobe:ns:meta/"})
    rdf = etree.SubElement(root, _RDF + "RDF", nsmap={"rdf": _RDF_NAMESPACE})
    elements = [element for name, element in properties.items() if name not in (_TOOLKIT, _ABOUT)]
    # lxml refuses to declare a namespace that is not a valid URI, so such a declaration stays on its elements.
    namespaces = {each.prefix: each.nsmap[each.prefix] for each in elements if each.prefix}
    namespaces = {prefix: uri for prefix, uri in namespaces.items() if _PLAIN_URI.fullmatch(uri)}
    description = etree.SubElement(rdf, _RDF + "Description", {_ABOUT: ""}, nsmap=namespaces)
    for holder, name in ((root, _TOOLKIT), (description, _ABOUT)):
        if name in properties:
            holder.set(name, properties[name].text)
    for element in elements:
        element.tail = None
        description.append(element)
    etree.cleanup_namespaces(root)
    header = '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>'
    return f'{header}{etree.tostring(root, encoding="unicode")}<?xpacket end="w"?>'.encode()


@contextmanager
def edit_xmp(metadata: Metadata) -> Iterator[Properties]:
    """Yield the properties of `metadata.xmp`, and store them again when the block ends."""
    properties, _ = parse_packets([metadata.xmp])
    yield properties
    metadata.xmp = serialize_packet(properties)


def build_property(key: str, content: str | Sequence[str]) -> etree._Element:
    """Return the element for `key`. A sequence becomes an ordered array, unless the schema has another type."""
    prefix = key.split(".")[1]
    element = etree.Element(get_qualified_name(key), nsmap={prefix: get_namespace(prefix), "rdf": _RDF_NAMESPACE})
    array_type = _ARRAY_TYPES.get(key, None if isinstance(content, str) else "Seq")
    array = etree.SubElement(element, _RDF + array_type) if array_type else None
    for text in [content] if isinstance(content, str) else content:
        attributes = {_XML + "lang": "x-default"} if array_type == "Alt" else {}
        item = element if array is None else etree.SubElement(array, _RDF + "li", attributes)
        item.text = _CONTROL_CHARACTERS.sub("", text.translate(_LEGACY_CHARACTERS))
    return element


def set_xmp_properties(metadata: Metadata, values: Mapping[str, str | Sequence[str]]) -> None:
    """Set XMP properties by key, such as "Xmp.colorops.Method"."""
    with edit_xmp(metadata) as properties:
        properties |= {get_qualified_name(key): build_property(key, content) for key, content in values.items()}


def get_xmp_text(metadata: Metadata, key: str) -> str | None:
    """Return the text of an XMP property, with array items separated by commas, or None if it is absent."""
    element = parse_packets([metadata.xmp])[0].get(get_qualified_name(key))
    return None if element is None else ", ".join(text.strip() for text in element.itertext() if text.strip())
