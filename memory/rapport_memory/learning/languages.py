"""Word lists for languages other than English, by which a weak model's proposals are checked."""

import re
from dataclasses import dataclass

from rapport_memory.learning.words import any_of


@dataclass(frozen=True)
class Language:
    author: re.Pattern[str]  # a first-person pronoun, or a verb form that stands for one
    talk: re.Pattern[str]  # "you", "that", and the words of asking, thanking and understanding


_LANGUAGES = {
    "German": Language(
        any_of(r"ich mein(?:e[mnrs]?)? wir unser\w* ^bin ^habe? ^wohne ^arbeite"),
        any_of(
            r"""du dir dich dein\w* dies(?:e[ns]?)?(?!_(?:jahr|woche)) das(?!_(?-i:[A-ZÄÖÜ]))
            es(?!_(?-i:[A-ZÄÖÜ])) versteh\w* verstanden glaube? denke ich_meinte? meinte weiß sehe
            schaue? probier\w* versuch\w* \w*frage\w* antwort hilfe fehler sicher dank\w* melde
            gleich zurück stimme brauche möchte hätte"""
        ),
    ),
    "Dutch": Language(
        any_of("ik mijn wij onze"),
        any_of(
            r"""je jij jouw dat dit snap begrijp denk bedoel\w* weet zie probe\w+ vraag antwoord
            hulp fout \w*dank\w* even"""
        ),
    ),
    "Scandinavian": Language(
        any_of("jag jeg ^min ^mitt? ^vi"),
        any_of(
            r"""du dig deg din det detta dette förstår forstår tror menar mener vet ved fråga
            spørsmål hjälp hjelp hjælp tack takk?"""
        ),
    ),
    "French": Language(
        any_of(r"je j'\w+ mon ^ma mes nous notre"),
        any_of(
            r"""tu te t'\w+ ton ta vous votre ça cela ceci ce(?!_(?:matin|soir|week)) vois compr\w+
            pense crois sais dire essa[iy]\w* trouvé regarde\w* question réponse aide erreur sûre?
            d'accord merci remercie reviens voudrais besoin"""
        ),
    ),
    "Spanish and Portuguese": Language(
        any_of(
            r"""yo eu mis? meus? minhas? nuestr[oa]s? noss[oa]s? soy sou estoy estou tengo tenho
            llevo ^(?:no_|não_|nunca_|ya_|ahora_|hoy_)?(?:me_\w+|\w{2,}[aei]mos|\w{3,}(?:é|í|ei)
            |vivo|moro|trabajo|trabalho|gosto|odio|odeio|adoro|prefiero|prefiro|hablo|falo|juego
            |jogo|toco|estudi?o|uso|bebo|hago|faço|puedo|posso) ^(?:no|não|nunca)_como"""
        ),
        any_of(
            r"""tú? te usted você eso esto isso isto lo ent[ie]+nd\w* comprend\w* perceb\w* creo
            acho parece veo vejo sé sei refier\w+ dec\w+r dizer pr[ou]e?[bv]\w+ test\w+ tentar
            pregunta pergunta d[uú]v?i?da respuesta resposta ayud\w+ ajud\w+ erro?r? segur[oa]
            certeza acuerdo gracias obrigad[oa] sirve equivoqué necesito preciso vamos"""
        ),
    ),
    "Italian": Language(
        any_of(
            r"""io mi[oa] miei nostr[oa] ^(?:non_)?(?:mi_\w+|ho|sono|sto|abito|lavoro|faccio|mangio
            |parlo|suono|gioco|studio|preferisco|\w+iamo)"""
        ),
        any_of(
            r"""tu ti tu[oa] questo quello lo capi\w+ penso credo sembra so vedo prov\w+ domanda
            dubbio risposta aiut\w+ errore sicur[oa] d'accordo grazie serve bisogno"""
        ),
    ),
    "Polish and Czech": Language(
        any_of(
            r"""jestem jsem m[aá]m mój moj[ae] můj mieszkam bydlím pracuj[ęiu] lubię
            ^nie_\w+(?:[ae]m|ę)"""
        ),
        any_of(
            r"""ty ci cię twoj\w* to tego rozum\w+ myślę myslím wiem vím pytanie otázku pew\w+
            nadzieję dzięk\w+ díky"""
        ),
    ),
    "Russian and Ukrainian": Language(
        any_of(
            r"""я мы ми меня мене мне мені мо[йяиеёї] мій наш[аи]? у_нас живу работаю люблю
            ненавижу"""
        ),
        any_of(
            r"""ты вы ти ви теб[яе] вас вам тво\w+ ваш\w* эт[оу]\w* це пон[яи]\w+ зрозумі\w+ думаю
            кажется вижу в_виду попроб\w+ провер\w+ вопрос\w* питання ответ помо[гщ]\w+ ошиб\w+
            уверен\w* соглас\w+ спасибо дякую нуж\w+ не_знаю"""
        ),
    ),
    "Turkish": Language(
        any_of(r"^ben benim \w+yorum \w+[ıiuü]m_var \w{3,}(?:[ıü]m|[eiy]r?im)$"),
        any_of(r"sen\w* siz\w* bu bunu anla\w+ sanırım bil\w+ soru\w* teşekkür\w* dene\w+ tamam"),
    ),
    "Finnish": Language(
        any_of("minä minulla minun olen asun pidän"),
        any_of(r"sinä se tämä ymmär\w+ kysymys varma kiitos mieltä"),
    ),
    "Indonesian": Language(
        any_of("saya aku"), any_of(r"kamu anda itu ini mengerti paham coba \w*tanya\w* kasih")
    ),
    "Vietnamese": Language(any_of("tôi mình"), any_of("bạn này đó hiểu nghĩ hỏi thử ơn")),
    "Greek": Language(
        any_of("εγώ είμαι έχω μου μένω δουλεύω"),
        any_of(r"σου σε_ευχαριστώ αυτό κατ[αά]λ\w+ νομίζω ερώτηση"),
    ),
    "Arabic": Language(
        any_of("[أا]نا عندي لدي أعمل أسكن أعيش أحب اسمي"), any_of("أنت لك هذا فهمت أفهم سؤال شكرا")
    ),
    "Hebrew": Language(any_of("אני שלי יש_לי"), any_of("אתה לך זה מבינה? חושבת? שאלה תודה")),
    "Hindi": Language(any_of("मैं मुझे मेरा मेरी मेरे"), any_of("आप तुम यह", "समझ सवाल धन्यवाद लगता")),
    "Thai": Language(re.compile("ฉัน|ผม"), re.compile("คุณ|นี้|เข้าใจ|คำถาม")),
    "Chinese": Language(
        re.compile("我|^(?:不|很)?(?:喜欢|喜歡|讨厌|住在)"),
        re.compile(
            "[你您懂试試谢謝]|[这這那][个個样樣]|明白|知道|觉得|覺得|意思|问|問|看看|同意|确定|想想"
        ),
    ),
    "Japanese": Language(
        re.compile("[私僕俺妻夫娘]|息子|[てで]い(?:ます|る)|好き|嫌い|苦手|アレルギー|出身|趣味"),
        re.compile(
            "あなた|[こそ][れの]|[わ分]か[りっら]|思[いう]|考え|質問|てみ|ありがと|助か|間違"
        ),
    ),
    "Korean": Language(
        any_of("저는 나는 제가 내가 저희 우리 제 내", "살아요 살고 좋아해 싫어해 알레르기 키우"),
        re.compile("당신|[이그][거것게]|알겠|이해|모르겠|생각|질문|감사|고마|볼게"),
    ),
}
_ENGLISH = any_of(
    r"""^i i'(?:m|ve|d|ll) (?-i:I) my our the and with you that this it too n?either from please
    ^(?!mijn|onze)\w+_(?:\w+_)?is"""
)


def languages_of(text: str) -> list[Language]:
    """List the other languages in which a text speaks of its author. Close ones share words."""
    if _ENGLISH.search(text) and text[:1].isascii():
        return []
    return [each for each in _LANGUAGES.values() if each.author.search(text)]
