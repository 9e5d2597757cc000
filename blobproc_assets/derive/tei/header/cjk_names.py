"""Parses Chinese, Japanese and Korean names, which have no capitals and often no spaces."""

import re
from collections.abc import Iterator

from blobproc_assets.derive.tei.model import Person
from blobproc_assets.derive.tei.names import CJK_LETTER

_SURNAMES = frozenset(
    "王李张刘陈杨黄赵吴周徐孙马朱胡郭何高林罗郑梁谢宋唐许韩冯邓曹彭曾肖田董袁潘于蒋蔡余杜叶程苏魏吕丁任沈姚卢姜崔"
    "钟谭陆汪范金石廖贾夏韦付傅方白邹孟熊秦邱江尹薛闫阎段雷侯龙史陶黎贺顾毛郝龚邵万钱严覃武戴莫孔向汤常温康施文牛"
    "樊葛邢安齐易乔伍庞颜倪庄聂章鲁岳翟殷詹申欧耿关兰焦俞左柳甘祝包宁尚符舒阮柯纪梅童凌毕单季裴霍涂成苗谷盛曲翁冉"
    "骆蓝路游辛靳管柴蒙鲍华喻祁蒲房滕屈饶解牟艾尤阳时穆农司卓古吉缪简车项连芦麦褚娄窦戚岑景党宫费卜冷晏席卫米柏宗"
    "瞿桂全佟应臧闵苟邬边卞姬师仇栾隋商刁沙荣巫寇桑郎甄丛仲虞敖巩佘池查麻苑迟邝封谈匡鞠惠荆乐冀郁胥班储栗燕楚鄢劳"
    "奚皮粟冼蔺楼盘满闻厉伊仝郜阚权帅屠朴盖练廉禹祖漆卿狄晋芮扈晁洪赖萧官甫狐慕尉端"
    "張劉陳楊黃趙吳孫馬羅鄭謝許韓馮鄧蔣葉蘇呂盧鍾譚陸賈韋鄒龍賀顧龔萬錢嚴湯溫顏莊聶魯歐關紀畢賴簡連藍"
    "김이박최정강조윤장임한오서신권황안송류전홍고문양손배백허유남심노하곽성차주우구민진나지엄채원천방공현함변염여추도"
    "소석선설마길연위표명기반라왕금옥육인맹제모탁국어은편용예경봉사부가복태목형피두감음빈동온호범좌팽승간상시갈림"
)
_COMPOUND_SURNAME = re.compile(
    "欧阳|歐陽|司马|司馬|司徒|上官|诸葛|諸葛|皇甫|夏侯|令狐|慕容|尉迟|端木|남궁|황보|제갈|선우|독고"
)
# Nearly every Japanese surname contains one of these.
_JAPANESE_SURNAME_LETTERS = frozenset(
    "田藤山川井村野中木本原島嶋小大松林森上下高髙橋岡崎﨑谷沢澤口内辺邊邉部石吉佐伊加渡清水池西東北南前後長久保宮坂"
    "浦尾永平福三竹金古今関菊堀江河杉浜濱塚丸横荒新岩千桜星黒白青赤秋服菅須熊神戸瀬根倉辻岸畑土柳片萩栗植奥望矢五"
)
_JAPANESE_SURNAME = re.compile(
    "佐々木|長谷[川部]|五十嵐|[大小]久保|久保田|小笠原|小野[寺田]|佐久間|宇佐美|大和田|宇都宮|波多野|阿久津|日比野"
    "|[林森原関辻東堀岡南岸星谷](?=..$)|.."
)
_NOT_A_NAME = re.compile(
    "大[学學]|学[院部科会位报]|研究|[论論]文|[报報]告|公司|会社|工学|教授|中[国心]|摘要|方法|目的|关键|文[献章]|[概要]旨|概要"
    "|대학|연구|학[과부회]|논문|교수|요약|초록|서론|목차|[をは]"
)
_TITLES = re.compile(r"(?:[正非准]|学生)会?員|(?<= )(?:著|等|외)$")
_SPACED_LETTERS = re.compile(rf"(?<!\S){CJK_LETTER}(?: {CJK_LETTER})+(?!\S)")
_NAME_TEXT = re.compile(rf"(?:{CJK_LETTER}|\s)+")


def parse_cjk_names(text: str, language: str, follows_name: bool) -> list[Person]:
    """Parse `text`, in which only spaces separate names. With `follows_name`, accept a rare surname."""
    text = _SPACED_LETTERS.sub(lambda match: match[0].replace(" ", ""), _TITLES.sub("", text))
    if not _NAME_TEXT.fullmatch(text) or _NOT_A_NAME.search(text):
        return []
    words = text.split()
    chinese, japanese = list(_split_chinese(words)), list(_split_japanese(words))
    is_chinese = all(0 < len(person.forenames[0]) < 3 for person in chinese)
    is_japanese = language not in ("zh", "ko") and all(
        0 < len(person.forenames[0]) < 5 for person in japanese
    )
    readings = [
        (chinese, is_chinese, _SURNAMES),
        (japanese, is_japanese, _JAPANESE_SURNAME_LETTERS),
    ]
    candidates = [(people, letters) for people, is_valid, letters in readings if is_valid and people]
    if language == "ja":
        candidates.reverse()
    for people, letters in candidates:
        if follows_name or 2 * sum(not letters.isdisjoint(person.surname) for person in people) >= len(
            people
        ):
            return people
    return []


def _split_chinese(words: list[str]) -> Iterator[Person]:
    """Also splits Korean names. A name of two characters is often padded to the width of three."""
    remaining_words = iter(words)
    for word in remaining_words:
        length = 2 if _COMPOUND_SURNAME.match(word) else 1
        name = word + next(remaining_words, "") if len(word) == length else word
        yield Person(name[:length], (name[length:],))


def _split_japanese(words: list[str]) -> Iterator[Person]:
    index = 0
    while index < len(words):
        word, next_word = words[index], "".join(words[index + 1 : index + 2])
        surname = match[0] if (match := _JAPANESE_SURNAME.match(word)) else word
        if surname == word or (len(word) == 3 and 0 < len(next_word) < 3):
            yield Person(word, (next_word,))
            index += 2
        else:
            yield Person(surname, (word[len(surname) :],))
            index += 1
