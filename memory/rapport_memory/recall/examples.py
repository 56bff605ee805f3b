"""Made-up sentences on which `Calibration` is fitted to whichever embedder is in use.

Each kind ranges over many subjects, so that what its sentences share is their purpose.
"""

PREFERENCES = (
    "I can't stand horror films.",
    "I hated how that series ended.",
    "I'm allergic to shellfish.",
    "I don't eat meat.",
    "I never drink coffee.",
    "I prefer trains to planes.",
    "I love slow, quiet novels.",
    "Jazz is my favourite kind of music.",
    "I avoid crowded places whenever I can.",
    "I only wear natural fabrics.",
    "I really dislike open-plan offices.",
    "I'm not a fan of team sports.",
    "I refuse to use software that tracks me.",
    "I learn best by doing, and find lectures boring.",
    "I have no interest in fast cars.",
    "Loud bars make me miserable, so I stay away from them.",
    "I would rather rent a cabin than stay at a resort.",
    "Because of my bad knee I can't do anything with jumping.",
    "I always choose the cheapest option and won't pay for extras.",
    "I enjoy typed languages far more than dynamic ones.",
    "I don't like dogs.",
    "I strongly prefer plain furniture and dislike clutter.",
    "I won't buy from companies that test on animals.",
    "I'm wary of risky investments and stick to safe ones.",
)

REQUESTS = (
    "What should I watch tonight?",
    "Can you recommend a good book?",
    "Suggest something for dinner.",
    "Where should we go on holiday this summer?",
    "Which laptop would be best for me?",
    "Any ideas for a birthday present?",
    "What are some good ways to get fit?",
    "I need a new jacket. What would you pick?",
    "Help me plan a weekend in Lisbon.",
    "Give me a recipe for a quick lunch.",
    "What's the best way to learn statistics?",
    "I'm thinking of getting a pet. Any advice?",
    "Make me a playlist for a long drive.",
    "What are the must-see places in the city?",
    "How should I decorate my living room?",
    "Which library do you suggest for this project?",
    "I'm looking for a new hobby, do you have tips?",
    "How can I make my savings grow?",
    "Plan a day out for us.",
    "Would this dish be all right for me?",
)

OTHERS = (
    "When did I last see the dentist?",
    "How many concerts have I been to this year?",
    "What did I buy for my sister?",
    "What was the name of the restaurant you recommended?",
    "Remind me what you said about the tax form.",
    "Where does my brother work?",
    "How much did I pay for the bike?",
    "Which came first, the move or the new job?",
    "What books have I read?",
    "What kind of music do I like?",
    "How long have I been learning the violin?",
    "What hobbies does she have?",
    "Why did we cancel the trip?",
    "What is the capital of Peru?",
    "Explain how DNS works.",
    "I went hiking with my family last weekend.",
    "I just bought a new phone yesterday.",
    "We finally shipped the release on Friday.",
    "I started a pottery class three weeks ago.",
    "My daughter turns six in March.",
    "I work as a nurse at the county hospital.",
    "I made a curry last night and it turned out well.",
    "I've been reading a history of Rome, and I'm halfway through.",
    "I watched two episodes on the flight home.",
    "The build fails with a timeout on the second step.",
    "The meeting has moved to half past three.",
    "Preheat the oven, then whisk the eggs with the sugar.",
    "Wow, that's great! I love it.",
    "Thanks so much, that really helps.",
    "Hi, how are you?",
    "Yes, I agree, that matters a lot.",
    "Okay, talk soon!",
)

# Questions whose answer is spread over a history.
OVERVIEWS = (
    "Summarise everything we have discussed about the kitchen renovation.",
    "Give me an overview of how my training has gone so far.",
    "In what order did I raise the problems with the database?",
    "How has my thinking about the move changed over the months?",
    "Recap all our conversations about the wedding.",
    "Walk me through the history of this contract, from the start until now.",
    "List all the things I have tried for my back pain.",
    "Make a timeline of the launch and what happened at each stage.",
    "Sum up the progress of my thesis and the main decisions along the way.",
    "Go through the topics I mentioned about my garden, first to last.",
    "How did the hiring plan evolve across our chats?",
    "Can you write a full summary of my job search?",
    "Catch me up on the whole story of the outage.",
    "Tell me in sequence the steps I took to sort out my finances.",
    "What are all the different ideas we came up with for the logo?",
    "Looking back over everything, how has my relationship with my father developed?",
    "Put the feedback I got on my novel in chronological order.",
    "Can you summarize what we covered on network security?",
)

# Questions that one or two messages answer, beside those among `OTHERS`.
DETAILS = (
    "What time is my flight?",
    "Have I ever been to Canada?",
    "What is the budget for the kitchen?",
    "Which version of the database are we on?",
    "How many days were there between the interview and the offer?",
    "What did I say my blood pressure was?",
    "Who is in charge of the launch?",
    "Did I finish the first chapter of my thesis?",
    "What did I decide about the contract?",
    "How does he feel about his new job?",
    "Which hotel did you recommend in Rome?",
    "What was the command you showed me last time?",
    "What was the name of the tool that I said I would use to back up the photos from my phone?",
    "Between the two offers that I got for the flat, which one was higher, and by how much?",
    "Can you help me plan next month's meals so that I spend less time cooking on weekdays?",
    "What reason did my manager give for moving the deadline of the project that I described?",
    "How should I structure my notes so that the rest of the team can follow the work?",
    "Can you help me fix this function?",
    "How can I improve my essay?",
)

# What people say without asking or telling anything.
SMALL_TALK = (
    *("Good morning", "Good evening!", "Good night", "Hello there", "How's it going?"),
    *("Got it", "OK, got it", "Okay, understood", "Sounds good", "Makes sense", "No problem"),
    *("Thanks a lot!", "Great, perfect", "Nice one!", "haha, that's funny", "See you later"),
)

# In each language, sentences with nothing in common. An embedder that does not know the language
# finds them all alike, and like any other text in it.
LANGUAGES = {
    "German": (
        *("Der Zug hatte heute Verspätung.", "Ich habe die Rechnung schon bezahlt."),
        *(
            "Wann beginnt das Konzert?",
            "Unser Dach ist nicht mehr dicht.",
            "Meine Tante strickt sehr gern.",
        ),
    ),
    "Dutch": (
        *("Het regent al de hele week.", "Ik heb mijn sleutels verloren."),
        *("Waar is de vergadering?", "De soep is veel te zout.", "Mijn buurman speelt viool."),
    ),
    "Swedish": (
        *("Tåget var försenat i morse.", "Jag har redan betalat hyran."),
        *("När börjar konserten?", "Vårt tak läcker igen.", "Min moster tycker om att sticka."),
    ),
    "French": (
        *("Il pleut depuis une semaine.", "J'ai perdu mes clés hier."),
        *("Où se trouve la réunion ?", "La soupe est trop salée.", "Mon voisin joue du violon."),
    ),
    "Spanish": (
        *("El tren llegó con retraso.", "Ya he pagado la factura."),
        *(
            "¿Cuándo empieza el concierto?",
            "Nuestro tejado tiene goteras.",
            "A mi tía le gusta tejer.",
        ),
    ),
    "Portuguese": (
        *("Está chovendo a semana toda.", "Eu perdi as minhas chaves."),
        *("Onde vai ser a reunião?", "A sopa ficou muito salgada.", "O meu vizinho toca violino."),
    ),
    "Italian": (
        *("Il treno era in ritardo.", "Ho già pagato la bolletta."),
        *(
            "Quando comincia il concerto?",
            "Il nostro tetto perde acqua.",
            "A mia zia piace cucire.",
        ),
    ),
    "Polish": (
        *("Pada już cały tydzień.", "Zgubiłem wczoraj klucze."),
        *("Gdzie jest to spotkanie?", "Ta zupa jest za słona.", "Mój sąsiad gra na skrzypcach."),
    ),
    "Turkish": (
        *("Tren bugün yine gecikti.", "Faturayı çoktan ödedim."),
        *("Konser ne zaman başlıyor?", "Evimizin çatısı akıyor.", "Teyzem örgü örmeyi sever."),
    ),
    "Indonesian": (
        *("Sudah seminggu hujan terus.", "Saya kehilangan kunci kemarin."),
        *("Di mana rapatnya diadakan?", "Sup ini terlalu asin.", "Tetangga saya bermain biola."),
    ),
    "Russian": (
        *("Поезд сегодня опоздал.", "Я уже оплатил счёт."),
        *("Когда начинается концерт?", "У нас протекает крыша.", "Моя тётя любит вязать."),
    ),
    "Arabic": (
        *("تمطر منذ أسبوع.", "أضعت مفاتيحي أمس."),
        *("أين مكان الاجتماع؟", "الحساء مالح جدا.", "جاري يعزف على الكمان."),
    ),
    "Hindi": (
        *("आज ट्रेन देर से आई।", "मैंने बिल भर दिया है।"),
        *("कार्यक्रम कब शुरू होगा?", "हमारी छत टपक रही है।", "मेरी मौसी को बुनाई पसंद है।"),
    ),
    "Chinese": (
        *("雨下了一整个星期。", "我昨天把钥匙丢了。"),
        *("会议在哪里开？", "这个汤太咸了。", "我的邻居会拉小提琴。"),
    ),
    "Japanese": (
        *("今朝は電車が遅れました。", "請求書はもう払いました。"),
        *(
            "コンサートはいつ始まりますか？",
            "うちの屋根から雨が漏ります。",
            "私の叔母は編み物が好きです。",
        ),
    ),
    "Korean": (
        *("일주일 내내 비가 와요.", "어제 열쇠를 잃어버렸어요."),
        *("회의는 어디에서 해요?", "이 국은 너무 짜요.", "제 이웃은 바이올린을 켜요."),
    ),
}
