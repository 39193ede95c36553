from bot.config.values import Section


class HttpToolSettings(Section):
    pass
